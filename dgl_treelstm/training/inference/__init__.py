"""A trained model at work: predicting, embedding, evaluating and exporting."""

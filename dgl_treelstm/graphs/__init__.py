"""Trees as DGL graphs: batching and schedules."""

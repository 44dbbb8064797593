"""Beam search for the likeliest tree under a decoder.

For one source, the search is this loop::

    beam = [the empty tree]
    while beam:
        for each hypothesis in the beam:
            run the decoder at its next open slot            # stepping.py
            list the shapes and labels that may stand there  # options.py
        keep the best (hypothesis, shape) pairs              # beams.py
        keep the best (hypothesis, shape, label) triples
        add each one's node to its tree                      # hypotheses.py
        move the trees without an open slot to the results

The code runs it for all sources and hypotheses at once, in arrays. Start with ``beams.py``.
``compiled.py`` and ``folding.py`` only make a step faster, and can be left unread.
"""

"""Keeping a SentencePiece Unigram's running score right while words come from the cache.

SentencePiece adds each token's score to one float32 sum for the whole text, and the rounding of
that sum can decide between two paths that nearly tie. So a cached word must add its tokens' scores
too, in the text's order, with the same rounding:

    running score   -99,990.0   --cached "▁the"-->   -99,993.4   --"▁tide"-->   the model

SentencePiece sets the sum back to zero once it passes `Model.reset_beyond`, which may be inside a
word. A word that could reach that point goes to the model even if it is cached.

Invariant: after each word, the running score is what it would be with no word cache.
"""

import cython
from cython.cimports.pytok_port.kernels.native import f64, isize, p_f64, p_u32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_scores(running_score: f64, scores: p_f64, ids: p_u32, count: isize) -> f64:
    for index in range(count):
        running_score = cython.cast(cython.float, running_score + scores[ids[index]])
    return running_score

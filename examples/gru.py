"""A language model made of a gated recurrent unit (GRU; Cho and others, 2014), with backpropagation through time.

    whygrad train book.txt --ops gru.py --model-class GRU --context 64 --minutes 3 -o gru
    whygrad generate -m gru --ops gru.py "It was"
    whygrad serve -m gru --ops gru.py

The model reads one token at a time, and keeps a state h. For each token x:

    r = sigmoid(Wr x + Ur h)    the reset gate: how much of the old state the candidate sees
    z = sigmoid(Wz x + Uz h)    the update gate: how much of the old state is kept
    c = tanh(Wc x + Uc (r h))   the candidate for the new state
    h = z h + (1 − z) c

The products with x do not depend on the state, so ordinary dense layers make them for all tokens at once. Only the
loop over time is an operation of our own.
"""

import numpy as np

from whygrad.layers import Dense, normal, xavier

EMBEDDING_WIDTH = 64
STATE_WIDTH = 256


def _sigmoid(a):
    return 0.5 + 0.5 * np.tanh(0.5 * a)  # This form cannot overflow.


def _by_time(packed, sentences):
    """Rearrange [tokens, width] as [time, windows, width]. A window that is shorter than the rest gets zeros."""
    by_time = np.zeros((sentences.lengths.max(), len(sentences.lengths), packed.shape[1]), packed.dtype)
    by_time[sentences.positions, sentences.sentence] = packed
    return by_time


def _packed(by_time, sentences):
    """Undo `_by_time`."""
    return by_time[sentences.positions, sentences.sentence]


def _sum_of_outer_products(a, b):
    """Return the sum of aᵀ b over all times and windows."""
    return a.reshape(-1, a.shape[-1]).T @ b.reshape(-1, b.shape[-1])


def recur(reset_input, update_input, candidate_input, u_reset, u_update, u_candidate, sentences):
    """the GRU's state after each token: h = z h + (1 − z) c"""
    r_input = _by_time(reset_input, sentences)
    z_input = _by_time(update_input, sentences)
    c_input = _by_time(candidate_input, sentences)
    steps, windows, width = r_input.shape

    # Every step's values are kept, as the backward pass needs them. h[t] is the state before token t.
    h = np.zeros((steps + 1, windows, width), r_input.dtype)
    r = np.empty_like(r_input)
    z = np.empty_like(r_input)
    c = np.empty_like(r_input)
    for t in range(steps):
        r[t] = _sigmoid(r_input[t] + h[t] @ u_reset.T)
        z[t] = _sigmoid(z_input[t] + h[t] @ u_update.T)
        c[t] = np.tanh(c_input[t] + (r[t] * h[t]) @ u_candidate.T)
        h[t + 1] = z[t] * h[t] + (1 - z[t]) * c[t]

    def backward(dstates, du_reset, du_update, du_candidate):
        """Go back through time. A state gets a gradient from its own token's output, and another from the next step."""
        dh_from_output = _by_time(dstates, sentences)
        dh_from_next = np.zeros((windows, width), h.dtype)
        # These are the gradients of the sums inside the sigmoids and the tanh.
        dr_input = np.empty_like(r)
        dz_input = np.empty_like(r)
        dc_input = np.empty_like(r)
        for t in reversed(range(steps)):
            dh = dh_from_output[t] + dh_from_next
            dc_input[t] = dh * (1 - z[t]) * (1 - c[t] ** 2)
            dz_input[t] = dh * (h[t] - c[t]) * z[t] * (1 - z[t])
            dreset_state = dc_input[t] @ u_candidate  # of the product r h
            dr_input[t] = dreset_state * h[t] * r[t] * (1 - r[t])
            # The old state reached the new one by four paths, so its gradient is the sum of four terms.
            through_keeping = dh * z[t]
            through_candidate = dreset_state * r[t]
            through_update = dz_input[t] @ u_update
            through_reset = dr_input[t] @ u_reset
            dh_from_next = through_keeping + through_candidate + through_update + through_reset

        # Every step used the same weights, so their gradients are sums over time.
        du_reset += _sum_of_outer_products(dr_input, h[:-1])
        du_update += _sum_of_outer_products(dz_input, h[:-1])
        du_candidate += _sum_of_outer_products(dc_input, r * h[:-1])
        return _packed(dr_input, sentences), _packed(dz_input, sentences), _packed(dc_input, sentences)

    return _packed(h[1:], sentences), backward


class GRU:
    """An embedding, one GRU layer, and a dense layer that scores the next token."""

    def __init__(self, parameters, vocabulary):
        self.table = parameters.add("embedding.table", (vocabulary, EMBEDDING_WIDTH), normal(1.0))
        self.reset = Dense(parameters, "gru.reset", EMBEDDING_WIDTH, STATE_WIDTH)
        self.update = Dense(parameters, "gru.update", EMBEDDING_WIDTH, STATE_WIDTH)
        self.candidate = Dense(parameters, "gru.candidate", EMBEDDING_WIDTH, STATE_WIDTH)
        self.recurrent_weights = [
            parameters.add(f"gru.state.{name}", (STATE_WIDTH, STATE_WIDTH), xavier)
            for name in ("u_reset", "u_update", "u_candidate")
        ]
        self.scores = Dense(parameters, "scores", STATE_WIDTH, vocabulary)

    def __call__(self, ids, sentences, run):
        x, embedding_backward = run.apply("embedding", "look_up", ids, self.table)
        reset_input, reset_backward = self.reset(x, run)
        update_input, update_backward = self.update(x, run)
        candidate_input, candidate_backward = self.candidate(x, run)
        states, states_backward = run.apply(
            "gru.state", recur, reset_input, update_input, candidate_input, *self.recurrent_weights, sentences
        )
        scores, scores_backward = self.scores(states, run)

        def backward(dscores):
            dreset, dupdate, dcandidate = states_backward(scores_backward(dscores))
            # Three layers read x, so its gradient is the sum of theirs.
            dx = reset_backward(dreset) + update_backward(dupdate) + candidate_backward(dcandidate)
            embedding_backward(dx)

        return scores, backward

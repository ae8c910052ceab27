"""This module is what `whygrad doctor` does for a model whose training data is not at hand, such as a published one.

All that can be checked is that its loss on a small batch is finite, and that the derivatives of any operations that the
user has written agree with finite differences.
"""

from collections.abc import Sequence

import numpy as np

from whygrad.backends.user_ops import UserOps
from whygrad.core.run import Batch, Model, Run
from whygrad.insight.diagnosis import Diagnosis
from whygrad.insight.gradient_check.user_code import UserCodeCheck, check_user_code
from whygrad.insight.gradient_check.verdicts import diagnose_mismatch
from whygrad.messages import SENTENCE_SPACE, Language, Message, join
from whygrad.ops import Ops


def diagnose_on_batch(
    model: Model,
    batch: Batch,
    user_ops: UserOps,
    language: Language,
    remarks: Sequence[Message],
    data_noun: Message,
) -> Diagnosis:
    """Diagnose a model on one batch, in a report that is written in `language`.

    `remarks` are further sentences for a healthy verdict. `data_noun` names its kind of data: "pairs" or "a text".
    """
    # This is the gradient check. With no operations of the user's, an empty result stands in for it.
    user_code = check_user_code(model, batch, user_ops) if user_ops.operations else UserCodeCheck()
    if user_code.fault:
        return diagnose_mismatch(user_code.fault.place, user_code.fault.mismatch, language)

    with np.errstate(all="ignore"):
        ops = user_ops.put_over(Ops())  # the plain NumPy operations, with the user's in the place of some
        loss, _ = model.loss(batch, Run(ops))
    if not np.isfinite(loss):
        verdict = Message("This model's numbers are not finite.")
        return Diagnosis(healthy=False, verdict=verdict, findings=[], language=language)

    sentences = [
        Message("This model opens, and its numbers are finite."),
        *remarks,
        Message(
            "Its training data is not at hand, so nothing else was examined; `whygrad evaluate` scores it on "
            "{data} of your own.",
            data=data_noun,
        ),
        *user_code.remarks,
    ]
    return Diagnosis(healthy=True, verdict=join(sentences, SENTENCE_SPACE), findings=[], language=language)

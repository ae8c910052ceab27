"""This package holds the exercises that a learner writes in the notebooks themselves, with a file for each topic.

Each has a reference function, the cases to match it on, and its known mistakes.
"""

from whygrad.course.practice import kernels, neurons, text, training, transformer

_EXERCISES = [
    *neurons.EXERCISES,
    *transformer.EXERCISES,
    *training.EXERCISES,
    *text.EXERCISES,
    *kernels.EXERCISES,
]
PRACTICE = {exercise.name: exercise for exercise in _EXERCISES}

"""This package holds the course's exercises that a learner writes in the notebooks, with a file for each topic.

Each has a reference function, the test cases on which the learner's must match it, and the known mistakes that earn
a hint.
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

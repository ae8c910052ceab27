from whygrad.layers import zeros


class Bigram:
    def __init__(self, parameters, vocabulary):
        self.table = parameters.add("table", (vocabulary, vocabulary), zeros)

    def __call__(self, ids, sentences, run):
        return run.apply("next", "look_up", ids, self.table)

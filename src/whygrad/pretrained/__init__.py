"""This package opens models that others have published in Hugging Face's layout, as whygrad's own networks.

`loader` is the way in. It takes a model's files from `files`, and asks the reader of the model's family, in
`families/`, what they mean. The package knows nothing of tasks, which wrap what it returns.
"""

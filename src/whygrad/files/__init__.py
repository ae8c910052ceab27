"""This package reads and writes files. It knows nothing of what a table, a corpus or a model means.

archives   opens a file on disk, in a pipe or in an archive, as a `File`
text       finds a `File`'s encoding, and decodes its lines
writing    writes a file whole or not at all
tensors    stores named arrays as safetensors, with a checksum
folder     saves, loads and locks a model folder
"""

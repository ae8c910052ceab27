"""Parameters, layers and models. They chain the operations by hand, forward and then backward."""

"""The backend of a folder that `bench train cnn` wrote."""

from dialmark_training.backend import TrainedBackend


class CnnBackend(TrainedBackend):
    reads_switches = False
    loader = "dialmark_training.cnn.network:load_cnn"

"""The backend of a folder that `bench train mrlm` wrote."""

from dialmark_training.backend import TrainedBackend


class MrlmBackend(TrainedBackend):
    loader = "dialmark_training.mrlm.network:load_mrlm"

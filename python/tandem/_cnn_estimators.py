"""CNNClassifier and CNNRegressor."""

from ._cnn import CNN
from ._network_classifier import NetworkClassifier
from ._network_regressor import NetworkRegressor


class CNNClassifier(NetworkClassifier, CNN):
    __doc__ = CNN.__doc__
    __module__ = "tandem"


class CNNRegressor(NetworkRegressor, CNN):
    __doc__ = CNN.__doc__
    __module__ = "tandem"

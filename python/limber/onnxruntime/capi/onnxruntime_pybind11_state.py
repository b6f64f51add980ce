"""ONNX Runtime's exceptions."""

from limber.errors import Error


class Fail(Error):
    """The model cannot be compiled or run."""


class InvalidArgument(Error):
    """An input, or the name of an output, does not suit the model."""


class InvalidGraph(Error):
    """The model breaks ONNX's rules."""


class InvalidProtobuf(Error):
    """The file is not an ONNX model."""


class NoSuchFile(Error):
    """The model's file is missing."""


class NotImplemented(Error):
    """The model uses something that is not supported."""


class RuntimeException(Error):
    """A node has failed."""


class EPFail(Error):
    """Never raised: a session that cannot use the GPU uses the CPU."""

import signal


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the tests of endless loops would then never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)

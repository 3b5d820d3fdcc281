"""The one door to the private names of TensorFlow. Contract tests fail when one of them moves."""

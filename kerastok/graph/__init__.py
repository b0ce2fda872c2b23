"""The two engines that run compiled tables inside TensorFlow."""

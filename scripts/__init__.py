"""Tools that maintain the repository; none is installed."""

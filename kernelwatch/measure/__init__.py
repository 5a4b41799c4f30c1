"""Takes samples: finds a suite's cases, and runs rounds of them among contenders."""

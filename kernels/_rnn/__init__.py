"""All of a recurrent network that is not its cell. `kernels.lstm` and `kernels.gru` each add one."""

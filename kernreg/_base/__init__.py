"""What every layer stands on: errors, samples, threads and compilation."""

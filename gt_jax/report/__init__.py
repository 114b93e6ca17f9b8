"""What a person looks at: a run's report, the page of explanations, and TensorBoard logs."""

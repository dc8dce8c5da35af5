"""Tables, and the tapes of steps that multiply them and sum or maximise variables out."""

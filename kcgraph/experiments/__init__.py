"""The MAS-KCL paper's study: backends by variants by seeds, on its loss or on ours."""

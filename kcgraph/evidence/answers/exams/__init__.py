"""The evidence of answers that have no order: nobody has B without A."""

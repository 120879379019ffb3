"""What right and wrong answers say about prerequisites. This source alone can support an edge."""

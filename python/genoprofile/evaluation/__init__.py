"""How well a method or a model predicts people whose outcomes it has not seen."""

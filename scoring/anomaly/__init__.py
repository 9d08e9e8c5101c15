"""The anomaly head in the product: devices' baselines, its settings, its audit and its pages."""

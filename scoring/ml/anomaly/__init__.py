"""The anomaly head: it learns healthy running, and says how far a reading is from it.

readings -> signals -> deviations from a baseline -> a detector's score -> a threshold
"""

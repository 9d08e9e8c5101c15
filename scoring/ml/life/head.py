from scoring.ml.life.by_age import AgeLifeHead
from scoring.ml.life.by_trend import TrendLifeHead

LifeHead = AgeLifeHead | TrendLifeHead

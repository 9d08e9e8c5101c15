from forgewatch_site.settings import *  # noqa: F403
from forgewatch_site.settings import INSTALLED_APPS

INSTALLED_APPS.append("benchmarks.baseline")
ROOT_URLCONF = "benchmarks.baseline.urls"

from fleet import jobs
from forgewatch_site.data import running, undoing

jobs.register(running.KIND, running.run)
jobs.register(undoing.KIND, undoing.run)

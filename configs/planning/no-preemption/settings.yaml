# For --change: no job is preempted for a large one, as by default.
makeWayFor: null

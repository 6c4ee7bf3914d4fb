"""Chooses a job's global flavors and its worker. Nothing here sends a request.

`placer.Placer` is the way in. `candidates` finds the workers that could ever run the job,
`prediction` says what one of them would answer now, and `search` takes the best by `ranking`. In a
large fleet, `shortlist` spares it from asking most of them. The result is a `plans.Placement`,
and `books` keeps what it holds.
A job that finds none waits for what `surroundings` says that it lacks.
"""

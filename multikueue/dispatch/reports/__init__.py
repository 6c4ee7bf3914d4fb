"""What the hub tells people, as far as jobs' records tell it. It decides nothing.

`job_reports` and `fleet_reports` are the answers' types. Clients import them, so keep them light.
"""

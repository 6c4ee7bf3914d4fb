"""What the hub tells people. It is worked out when asked for, and decides nothing.

`job_reports` and `fleet_reports` are the answers' types. Clients import them, so keep them light.
"""

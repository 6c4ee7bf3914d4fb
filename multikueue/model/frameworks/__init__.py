"""The job kinds other than batch/v1 Job. Most are a `Description`, as a declared kind is."""

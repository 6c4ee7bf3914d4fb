"""Why a job stands where it does, from the dispatcher's live state. It decides nothing."""

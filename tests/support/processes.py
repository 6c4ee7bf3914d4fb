import psutil


def is_alive(process):
    """A zombie is dead: a container's first process may never reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)

import psutil


def is_alive(process):
    """A zombie is dead: a container's first process may never reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def started_by(child):
    """A `Child`'s descendants, without the watcher that lasts as long as the test holds it."""
    watcher = min(psutil.Process(child.pid).children(), key=psutil.Process.create_time)
    assert child.name in watcher.cmdline()
    return [process for process in descendants(child.pid) if process != watcher]

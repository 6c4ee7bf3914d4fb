"""Where a server is and how to sign in to it: kubeconfigs, and the credentials that they name."""

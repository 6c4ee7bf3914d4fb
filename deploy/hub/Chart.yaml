apiVersion: v2
name: multikueue-hub
description: One job queue for the GPUs and TPUs of several Kubernetes clusters
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

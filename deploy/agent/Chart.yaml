apiVersion: v2
name: multikueue-agent
description: Admits one cluster's jobs by quota, in place of Kueue
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

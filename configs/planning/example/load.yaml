# 50 users, who offer 95% of what 100 GPUs can do. docs/reference/planning.md has the other fields.
gpus: 100
load: 0.95
span: 14d
users: {language: 16, vision: 12, speech: 8, robotics: 8, search: 6}
priorities: {normal: 90, high: 10}

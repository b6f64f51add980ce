workspace(name = "limber")

load("//third_party:environment.bzl", "environment_repository")

environment_repository(name = "environment")

local_repository(
    name = "rules_cc",
    path = "third_party/offline_rules",
)

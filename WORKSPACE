workspace(name = "limber")

load("//third_party:environment.bzl", "environment_repository")
load("//third_party:python.bzl", "python_packages_repository", "python_repository")

environment_repository(name = "environment")

python_repository(name = "python")

python_packages_repository(name = "python_packages")

local_repository(
    name = "rules_cc",
    path = "third_party/offline_rules",
)

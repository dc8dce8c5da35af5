# A Ray cluster on machines that you already have, for `ray up configs/ray-cluster.yaml`.
# Put in your own addresses, user and paths. docs/clusters.md has the steps.
cluster_name: sepset

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu

# As many as there are worker_ips.
min_workers: 2
max_workers: 2

# Paths on the machines, from paths here. Make the wheel with `uv build --wheel`,
# and the token with `ray get-auth-token --generate`.
file_mounts:
  ~/sepset-wheel: dist
  ~/.ray/auth_token: ~/.ray/auth_token

# Every machine needs the same versions of Python and Ray. Only Ray Jobs needs ray[default].
setup_commands:
  - chmod 600 ~/.ray/auth_token
  - python3 -m venv ~/sepset-env
  - ~/sepset-env/bin/pip install ~/sepset-wheel/sepset-*.whl "ray[default]==2.61.*"
  - grep -q sepset-env ~/.bashrc || echo 'export PATH=~/sepset-env/bin:$PATH' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379

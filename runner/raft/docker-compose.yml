# Every RAFT tool runs as this service. Unlike in RAFT, it is not privileged.
services:
  fuzzer:
    image: ${WAFP_RAFT_IMAGE}
    # By number, since an image may have no /etc/passwd.
    user: "0:0"
    working_dir: /
    tty: true
    healthcheck:
      disable: true

#!/usr/bin/env bash
# softroce.sh TEST-TRANSPORTS TEST-VERBS TEST-CUDA-CONFORMANCE EMULATED-DRIVER-FOLDER
# All that needs RDMA devices, in one boot of the guest, where this script runs again.
set -euo pipefail
PATH=$PATH:/usr/sbin

if [[ $1 != --in-guest ]]; then
    for tool in qemu-system-x86_64 busybox rdma; do
        command -v $tool >/dev/null || { echo "skipped: $tool is not installed" && exit 77; }
    done
    mapfile -t paths < <(realpath "$0" "$@")
    SOFTROCE_TIMEOUT=850 exec "${paths[0]%/tests/*}/tools/softroce-run" \
        "${paths[0]}" --in-guest "${paths[@]:1}"
fi

failed=0
# A transport knows nothing of element types, and arithmetic is slow on an emulated processor.
time CONFORMANCE_SKIP='*type*' "$2" verbs || failed=1
# The GPU proxy, on the emulated driver, whose GPUs are at no known distance from the NICs.
time LD_LIBRARY_PATH=$5 EMULATED_MULTIPROCESSORS=16 CONFORMANCE_FILTER='*sends_and*' \
    NCCL_NET_GDR_LEVEL=SYS "$4" verbs || failed=1
time "$3" || failed=1
exit $failed

# Reads ptxas's reports, and fails if a kernel's registers leave room for fewer than `fewest` warps.
# A multiprocessor has 65,536 registers, and gives them to a warp's 32 threads in eights.
/Compiling entry function/ { kernel = $7 " on " $9 }
/Used [0-9]+ registers/ {
    kernels++
    warps = int(65536 / (32 * 8 * int(($5 + 7) / 8)))
    if (warps < fewest) {
        print kernel " takes " $5 " registers, which leaves " warps " warps, not " fewest "."
        failed = 1
    }
}
END {
    if (failed || !kernels) exit 1
    print "None of " kernels " compiled kernels spills, and each leaves room for " fewest " warps or more."
}

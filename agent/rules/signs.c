/* Only letters and digits are compared, so cudaErrorNoDevice stands for CUDA_ERROR_NO_DEVICE too. Numbers below 100
 * include those of CUDA 10.0 and before, where they mean nothing else today. */
#include "rules/signs.h"

#define DEBUG_NODE "gpu.debug-access", "user.stale-login", "gpu.debug-node"
#define SERVER_BUILD "program.server-build"
#define NOT_KILLED "The process lives on, and its CUDA calls fail."
#define GPU "(gpus?|cuda)"
#define CANNOT "(could not|couldn t|cannot|can not|can t|did not|unable to|failed to)"

const struct sign signs[] = {
    {.suspects = {DEBUG_NODE, "gpu.access"}, .texts = "CUDBG_ERROR_INVALID_DEVICE", .numbers = "CUDBG 11"},
    {.suspects = {DEBUG_NODE, "display.watchdog"},
     .texts = "CUDBG_ERROR_INITIALIZATION_FAILURE|The CUDA driver initialization failed|"
              "The CUDA driver failed initialization|CUDBG_ERROR_NO_DEVICE_AVAILABLE",
     .numbers = "CUDBG 20|CUDBG 39"},
    {.suspects = {DEBUG_NODE},
     .texts = "GPU debugging features are disabled|CUDA devices cannot be used for debugging|"
              "Failed to initialize the debugger interface",
     .rank = SIGN_VAGUE},
    {.suspects = {"display.watchdog"},
     .texts = "_DEVICES_WATCHDOGGED|used for display and cannot be used while debugging|"
              "running on watchdogged GPU",
     .numbers = "CUDBG 23|CUDBG 24"},
    {.suspects = {"display.watchdog", "gpu.timeouts"},
     .texts = "the launch timed out|cudaErrorLaunchTimeout",
     .numbers = "702"},
    {.suspects = {"cuda.versions", "cuda.driver"},
     .texts = "CUDBG_ERROR_INCOMPATIBLE_API|INCOMPATIBLE_DISPLAY_DRIVER|Incompatible CUDA driver version|"
              "cudaErrorSystemDriverMismatch|unsupported display driver / cuda driver combination|"
              "cudaErrorCompatNotSupportedOnDevice|forward compatibility was attempted|"
              "cudaErrorCallRequiresNewerDriver|API call is not supported in the installed CUDA driver|"
              "Driver/library version mismatch|"
              "does not match DSO version|CUPTI_ERROR_NOT_COMPATIBLE|Failed to initialize NVML: Driver",
     .numbers = "36|803|804|CUDBG 19|CUDBG 32|CUPTI 14"},
    {.suspects = {"cuda.versions", SERVER_BUILD},
     .texts = "The NVIDIA driver on your system is too old|your nvidia driver is too old|"
              "mismatches the version that was used to compile PyTorch"},
    {.suspects = {"cuda.versions", "cuda.driver", SERVER_BUILD, "program.cuda-runtime"},
     .texts = "driver version is insufficient|cudaErrorInsufficientDriver|insufficient CUDA driver",
     .numbers = "35"},
    {.suspects = {"cuda.driver"},
     .texts = "CUDA driver is a stub library|cudaErrorStubLibrary|libcuda.so.1: cannot open shared object file|"
              "libcuda.so: cannot open shared object file|libcuda.so.1: file too short|"
              "libcuda.so: file too short|libcuda.so.1: invalid ELF header|CUDA driver library cannot be found|"
              "Found no NVIDIA driver on your system|Could not find cuda drivers on your machine|"
              "Cannot load libcuda.so|was unable to find libcuda.so|PTX JIT compiler library not found|"
              "cudaErrorJitCompilerNotFound|libnvidia-ptxjitcompiler.so.1: cannot open shared object file|"
              "Failed to load CUDA driver|Failed to dlopen libcuda.so|Could not load dynamic library 'libcuda.so|"
              "Could not load libcuda.so|Failed to load libcuda.so|Unable to load libcuda.so",
     .numbers = "34|221"},
    {.suspects = {"cuda.driver", "container.runtime"},
     .texts = "libnvrm_gpu.so: cannot open shared object file|libnvrm_mem.so: cannot open shared object file|"
              "libnvrm.so: cannot open shared object file|libnvos.so: cannot open shared object file",
     .rank = SIGN_EXACT},
    {.suspects = {"container.runtime", "program.libraries"},
     .texts = "file too short|is empty, not checked",
     .tolerable = true},
    {.suspects = {"gpu.driver", "gpu.access", "cuda.driver"},
     .texts = "NvRmGpuLibOpen failed, error=4",
     .rank = SIGN_SURE},
    {.suspects = {"debugger.tmpdir"},
     .texts = "CUDBG_ERROR_COMMUNICATION_FAILURE|Error creating temporary directory|cuda-gdb.lock",
     .numbers = "CUDBG 28"},
    {.suspects = {"host.software-preemption"},
     .texts = "CUDBG_ERROR_ATTACH_NOT_POSSIBLE|software preemption enabled in the debugger is not supported|"
              "Please verify that software preemption is disabled",
     .numbers = "CUDBG 40"},
    {.suspects = {"gpu.access", "user.stale-login", "gpu.driver"},
     .texts = "NvRmMemInitNvmap failed|NvRmMemInit failed|NvRmMemMgrInit failed|error type 196626|"
              "Memory Manager Not supported|NvRmGpuLibOpen failed|NvRmGpuDeviceOpen failed|"
              "NvRmPrivGetChipIdLimited|NvRmChannelOpen failed|/dev/nvmap: Permission denied|"
              "cudaErrorNotPermitted",
     .near_cuda = "operation not permitted|permission denied",
     .numbers = "800",
     .rank = SIGN_EXACT},
    {.suspects = {"gpu.access", "gpu.driver", "user.stale-login", "container.runtime", "cuda.driver"},
     .texts = "no CUDA-capable device|cudaErrorNoDevice|No CUDA GPUs are available|no CUDA devices found|"
              "no devices supporting CUDA|no compatible GPUs were discovered|no usable GPU found|"
              "cudaErrorInvalidDevice|invalid device ordinal|CUDAInvalidDevice|device < num_gpus|"
              "Invalid CUDA device=|CUPTI_ERROR_INVALID_DEVICE",
     .numbers = "38|100|101"},
    {.suspects = {"gpu.access", "gpu.driver", "cuda.versions", SERVER_BUILD, "program.sm"},
     .texts = "cudaErrorInitializationError|CUDA_ERROR_NOT_INITIALIZED|cudaErrorUnknown|UNKNOWN_CUDA_ERROR|"
              "cudaErrorNotSupported|cudaErrorOperatingSystem|OS call failed or operation not supported|"
              "cudaErrorSystemNotReady|system not yet initialized|cudaErrorStartupFailure|"
              "startup failure in cuda runtime|cudaErrorSharedObjectInitFailed|"
              "CUDA driver initialization failed|CUDA initialization failure|failed to initialize CUDA|"
              "failed call to cuInit|cuInit failed|Error at driver init|"
              "Unexpected error from cudaGetDeviceCount|cudaGetDeviceCount failed|CUDA unknown error|"
              "cuda driver library init failure|cudart init failure|implicit initialization on GPU|"
              "Unable to create CUDA context|failed initializing StreamExecutor|"
              "torch.cuda.is_available() is False|shared object initialization failed|"
              "cudaErrorDeviceNotLicensed|valid Grid license|cudaErrorSoftwareValidityNotEstablished|"
              "CudaSupportError|Unable to initialize backend 'cuda'|Cannot initialize CUDA|"
              "Failed to create CUDAExecutionProvider",
     .near_cuda = "initialization error|unknown error|operation not supported|integrity checks failed",
     .numbers = "3|30|127|304|801|802|999|102|103|303",
     .rank = SIGN_VAGUE},
    {.suspects = {"gpu.driver"},
     .texts = "couldn't communicate with the NVIDIA driver|kernel driver does not appear to be running|"
              "Module nvgpu not found|nvgpu_finalize_poweron failed|ACR bootstrap failed|RISCV ucode loading failed|"
              "GPU has fallen off the bus|RmInitAdapter failed",
     .rank = SIGN_SURE},
    {.suspects = {"gpu.busy"},
     .texts = "cudaErrorDevicesUnavailable|CUDA_ERROR_DEVICE_UNAVAILABLE|busy or unavailable|"
              "cudaErrorDeviceAlreadyInUse|CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED|"
              "CUPTI_ERROR_HARDWARE_BUSY|a driver resource was unavailable|is already using device|"
              "device already in use by a different thread|cudaErrorMps|MPS client|"
              "support device connections have been exhausted|MPS server",
     .numbers = "46|216|CUPTI 39|805|806|807|808|809|810"},
    {.suspects = {"gpu.memory"},
     .texts = "cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|NvMapMemAllocInternalTagged|"
              "NvMapMemHandleAlloc: error|"
              "cupy.cuda.memory.OutOfMemoryError|OOM when allocating tensor|ResourceExhaustedError|"
              "ran out of memory trying to allocate|failed to allocate CUDA0 buffer|"
              "unable to allocate CUDA0 buffer|cudaMalloc failed|CUPTI_ERROR_OUT_OF_MEMORY|"
              "CUDBG_ERROR_OS_RESOURCES|CUDBG_ERROR_FORK_FAILED|error while forking off the debugger process|"
              "could not allocate operating system resources|NVML_SUCCESS == r INTERNAL ASSERT FAILED|"
              "CUDA_ERROR_MAP_FAILED|NvMapReserveOp|NvMapMemCacheMaint|cudaErrorMapBufferObjectFailed|"
              "mapping of buffer object failed|Error Code 2: OutOfMemory|Tactic Device request|"
              "model requires more system memory|failed to allocate compute buffers",
     .near_cuda = "out of memory|the resource allocation failed",
     .numbers = "2|205|CUDBG 37|CUDBG 38|CUPTI 8",
     .tolerable = true},
    {.suspects = {"gpu.memory", SERVER_BUILD},
     .texts = "_STATUS_ALLOC_FAILED|_STATUS_ALLOCATION_FAILED|CUFFT_ALLOC_FAILED"},
    {.suspects = {"gpu.memory"},
     .texts = "Out of memory: Kill|Killed signal terminated program|std::bad_alloc|Cannot allocate memory",
     .example = "Killed",
     .phrase = "(^|line [0-9]+ [0-9]+ )killed( ?$| python)",
     .tolerable = true,
     .rank = SIGN_VAGUE},
    {.suspects = {"debugger.backend"},
     .texts = "Could not find CUDA Debugger back-end|libcudadebugger.so.1: cannot open shared object file"},
    {.suspects = {"debugger.tmpdir", "debugger.backend", "gpu.debug-access"},
     .texts = "Timed out waiting for the CUDA API to initialize|Timed out waiting for the CUDA remote target|"
              "Cannot get CUDA debugger API"},
    {.suspects = {"debugger.server", "debugger.host-version"},
     .texts = "A problem internal to GDB",
     .rank = SIGN_VAGUE},
    {.suspects = {"debugger.host-version"},
     .texts = "is not compatible with cuda-gdbserver version|Can't kill process"},
    {.suspects = {"cuda.versions", "debugger.backend"},
     .texts = "CUDBG_ERROR_INTERNAL|CUDBG_ERROR_UNKNOWN|CUDBG_ERROR_UNINITIALIZED|CUDBG_ERROR_NOT_SUPPORTED|"
              "The CUDA driver has hit an internal error|The CUDA driver hit an internal error",
     .numbers = "CUDBG 1|CUDBG 3|CUDBG 5|CUDBG 10|CUDBG 46",
     .rank = SIGN_VAGUE},
    {.suspects = {"debugger.server"},
     .texts = "Server doesn't support CUDA|cuda-gdb: error while loading shared libraries|"
              "cuda-gdbserver: error while loading shared libraries",
     .rank = SIGN_EXACT},
    {.suspects = {"debugger.server", "cuda.toolkit"},
     .texts = "cuda-gdbserver: command not found|cuda-gdbserver: not found"},
    {.suspects = {"cuda.toolkit"},
     .texts = "cuda-gdb: command not found|nvcc: command not found|nvcc: not found|"
              "No CMAKE_CUDA_COMPILER could be found|CUDA_TOOLKIT_ROOT_DIR not found|"
              "CUDA_HOME environment variable is not set|NvvmSupportError|Could NOT find CUDA|"
              "Failed to find nvcc|Could not find nvcc|No such file or directory: 'nvcc'|bin/nvcc: No such file|"
              "cuda_runtime.h: No such file|cuda_runtime_api.h: No such file|cuda.h: No such file|"
              "libdevice not found|Can't find libdevice directory|libNVVM cannot be found|"
              "No CUDA runtime is found|CUDA Toolkit not found"},
    {.suspects = {"program.libraries"},
     .texts = "error while loading shared libraries|cannot open shared object file|not found (required by|"
              "symbol lookup error|relocation error|with link time reference|"
              "failed to map segment from shared object|Inconsistency detected by ld.so|Could not load library|"
              "were compiled with different CUDA|cuDNN version incompatibility|Loaded runtime CuDNN library|"
              "CUDNN_STATUS_SUBLIBRARY|CUDNN_STATUS_VERSION_MISMATCH|: undefined symbol:|invalid ELF header|"
              "Cannot dlopen some GPU libraries|cudaErrorSharedObjectSymbolNotFound|"
              "Could not load dynamic library|Couldn't load custom C++ ops|"
              "operator torchvision::nms does not exist|"
              "Could not locate cudnn|Failed to load library libonnxruntime|undefined reference to `NvRm|"
              "undefined reference to `nvdla|DNN library is not found|DNN library initialization failed|Unable to load "
              "any of {lib",
     .numbers = "302",
     .tolerable = true},
    {.suspects = {"program.static-tls"},
     .texts = "cannot allocate memory in static TLS block|cannot load any more object with static TLS",
     .tolerable = true,
     .rank = SIGN_EXACT},
    {.suspects = {"program.arch"}, .texts = "Exec format error|wrong ELF class"},
    {.suspects = {"program.cpu", "program.arch"}, .texts = "Illegal instruction"},
    {.suspects = {"program.cpu"},
     .texts = "Assertion '__n < this->size()' failed",
     .with = "Unknown CPU vendor|onnxruntime|cpuinfo"},
    {.suspects = {"program.managed-memory"},
     .texts = "CUDA_EXCEPTION_15|CUDA Exception: Invalid Managed Memory Access|Invalid Managed Memory Access|Fatal UVM "
              "CPU fault",
     .rank = SIGN_SURE},
    {.suspects = {"program.managed-memory"},
     .texts = "Segmentation fault|Bus error",
     .with = "cudaMallocManaged|cuMemAllocManaged|concurrentManagedAccess",
     .rank = SIGN_LOOSE},
    {.suspects = {"program.fault"},
     .texts =
         "[MMU FAULT] mmu engine id|mmu fault on|generated a mmu fault|error notifier set to 31 for|MMU Fault: ENGINE",
     .note = "The GPU's driver says that a kernel or a copy used an address that is not mapped. " NOT_KILLED,
     .rank = SIGN_EXACT},
    {.suspects = {"program.fault"},
     .texts = "sm hww global|sm err state gpc_id|error notifier set to 13 for|Graphics SM Warp Exception|Graphics "
              "Exception: ESR",
     .note = "The GPU's driver says that a kernel raised an exception. " NOT_KILLED,
     .rank = SIGN_EXACT},
    {.suspects = {"gpu.timeouts", "display.watchdog"},
     .texts = "ctxsw timeout error|error notifier set to 8 for|error notifier set to 24 for|CTX SWITCH TIMEOUT",
     .example = "Job on channel 507 timed out",
     .phrase = "job on channel [0-9]+ timed out",
     .note = "The GPU's driver has ended work that ran or waited too long. " NOT_KILLED},
    {.suspects = {"program.sm", SERVER_BUILD},
     .texts = "no kernel image is available|cudaErrorNoKernelImageForDevice|CUDA_ERROR_NO_BINARY_FOR_GPU|"
              "invalid device function|cudaErrorInvalidDeviceFunction|device kernel image is invalid|"
              "cudaErrorInvalidKernelImage|CUDA_ERROR_INVALID_IMAGE|"
              "is not compatible with the current PyTorch installation|"
              "has no device code compatible with CUDA arch|CUBLAS_STATUS_ARCH_MISMATCH|"
              "CUDNN_STATUS_ARCH_MISMATCH|an absent device architectural feature|named symbol not found|"
              "cudaErrorSymbolNotFound|Unsupported gpu architecture|Unknown CUDA arch|"
              "invalid value for --gpu-architecture|engine plan file is generated on an incompatible device|"
              "Ignoring visible gpu device|cudaErrorInvalidSource|CUDA_ERROR_NOT_FOUND|no kernel image is found|"
              "Feature requires .target sm_|which is too old|was built for sm|KERNEL_NOT_FOUND",
     .numbers = "48|98|200|209|300|500"},
    {.suspects = {"program.sm", "cuda.versions"},
     .texts = "compiled with an unsupported toolchain|cudaErrorUnsupportedPtxVersion|cudaErrorInvalidPtx|"
              "a PTX JIT compilation failed|PTX JIT compilation was disabled|cudaErrorJitCompilationDisabled|"
              "cudaErrorUnsupportedDevSideSync|provided PTX contains unsupported call",
     .numbers = "218|222|223|225"},
    {.suspects = {"program.no-cuda"},
     .texts = "Torch not compiled with CUDA enabled|The library is compiled without CUDA support|"
              "No CUDA support|DNN module was not built with CUDA backend|not compiled with GPU offload support|"
              "TensorFlow was not built with CUDA|CUDAExecutionProvider is not in available provider names|"
              "a CUDA-enabled jaxlib is not installed|with arguments from the 'CUDA' backend|"
              "preferableBackend != DNN_BACKEND_OPENCV|module 'torch._C' has no attribute '_cuda_|"
              "module 'cv2' has no attribute 'cuda|module 'cv2.cuda' has no attribute|"
              "Cannot use GPU in CPU-only"},
    {.suspects = {"program.fault"},
     .texts = "CUDA Exception:|illegal memory access|cudaErrorIllegalAddress|cudaErrorMisalignedAddress|"
              "cudaErrorIllegalInstruction|an illegal instruction was encountered|cudaErrorInvalidAddressSpace|"
              "cudaErrorInvalidPc|cudaErrorHardwareStackError|cudaErrorAssert|device-side assert|"
              "unspecified launch failure|cudaErrorLaunchFailure|CUDA_ERROR_LAUNCH_FAILED|"
              "Invalid __global__ read|Invalid __global__ write|Invalid __shared__ read|"
              "Invalid __shared__ write|operation not supported on global/shared address space|"
              "cudaErrorPriorLaunchFailure|cudaErrorSynchronizationError|incorrect use of __syncthreads|"
              "cudaErrorTensorMemoryLeak|tensor memory not completely freed|Invalid __local__|Warp Illegal Instruction",
     .near_cuda = "misaligned address|invalid program counter|hardware stack error",
     .numbers = "59|73|74|77|700|710|714|715|716|717|718|719|53|721",
     .rank = SIGN_EXACT},
    {.suspects = {"gpu.memory", "cuda.versions", SERVER_BUILD, "program.sm"},
     .texts = "_STATUS_NOT_INITIALIZED|_STATUS_INTERNAL_ERROR|CUFFT_INTERNAL_ERROR|CUFFT_SETUP_FAILED|"
              "Failed to get convolution algorithm|Could not create cudnn handle|Could not initialize cudnn|"
              "Could not initialize cublas|failed to create cublas handle|"
              "Unable to find a valid cuDNN algorithm|cuSolver internal error|Blas GEMM launch failed|"
              "Blas xGEMM launch failed|unable to find an engine to execute this computation|"
              "Could not find any implementation for node",
     .near_cuda = "an internal operation failed|the library was not initialized",
     .rank = SIGN_VAGUE},
    {.suspects = {"cuda.versions", "program.fault", "gpu.memory"},
     .texts = "_STATUS_EXECUTION_FAILED|_STATUS_MAPPING_ERROR|CUDNN_STATUS_BAD_PARAM|"
              "CUBLAS_STATUS_NOT_SUPPORTED|CUBLAS_STATUS_INVALID_VALUE|CUDNN_STATUS_NOT_SUPPORTED|"
              "CUFFT_EXEC_FAILED|the function failed to launch on the GPU",
     .rank = SIGN_VAGUE},
    {.suspects = {"program.launch"},
     .texts = "too many resources requested for launch|cudaErrorLaunchOutOfResources|"
              "invalid configuration argument|cudaErrorInvalidConfiguration|"
              "too many blocks in cooperative launch|cudaErrorCooperativeLaunchTooLarge|"
              "cudaErrorMissingConfiguration|__global__ function call is not configured|"
              "cudaErrorInvalidClusterSize|due to cluster misconfiguration|cudaErrorLaunchMaxDepthExceeded|"
              "exceed maximum depth of nested launches|cudaErrorLaunchPendingCountExceeded|"
              "CUDA error: launch failed because|cudaErrorLaunchFileScoped|uses too much shared data|"
              "out of resource: shared memory",
     .numbers = "9|701|720|52|65|66|67|69|912"},
    {.suspects = {"program.call"},
     .texts = "cudaErrorInvalidValue|cudaErrorInvalidResourceHandle|CUDA_ERROR_INVALID_HANDLE|"
              "CUDA_ERROR_INVALID_CONTEXT|cudaErrorDeviceUninitialized|cudaErrorContextIsDestroyed|"
              "Cannot re-initialize CUDA in forked subprocess|CUDA initialized before forking|"
              "The context stack was not empty upon module cleanup|CUDA error: invalid device context|"
              "CUDA error: invalid device symbol|cudaErrorInvalidDevicePointer|cudaErrorInvalidSymbol|"
              "cudaErrorInvalidHostPointer|cudaErrorInvalidPitchValue|invalid pitch argument|"
              "cudaErrorInvalidTexture|invalid texture reference|cudaErrorInvalidChannelDescriptor|"
              "cudaErrorInvalidMemcpyDirection|invalid copy direction for memcpy|"
              "cudaErrorIncompatibleDriverContext|incompatible driver context|cudaErrorHostMemory|"
              "requested memory range is already mapped|does not correspond to a registered memory region|"
              "cudaErrorSetOnActiveProcess|cannot set while device is active|cudaErrorStreamCapture|"
              "operation not permitted when stream is capturing|previous error during capture|"
              "cudaErrorCapturedEvent|operation not permitted on an event last recorded|"
              "Expected all tensors to be on the same device|no currently active context",
     .near_cuda = "invalid argument|invalid resource handle|invalid device context|invalid device pointer|"
                  "invalid device symbol|context is destroyed|invalid host pointer|invalid channel descriptor",
     .numbers = "11|33|201|400|709|12|13|16|17|18|20|21|49|708|712|713|900|901|907",
     .rank = SIGN_VAGUE},
    {.suspects = {"program.engine"},
     .texts = "Magic tag does not match|magicTagRead == |Magic Tag assertion failed|Version tag does not match|"
              "expected size of serialized engine|"
              "engine plan file is not compatible with this version of TensorRT|Platform specific tag mismatch|"
              "getPluginCreator could not find plugin|IPluginCreator not found",
     .tolerable = true},
    {.suspects = {"program.engine", "program.libraries", "gpu.memory"},
     .texts = "Engine deserialization failed|Deserialize the cuda engine failed|"
              "Failed to deserialize cuda engine|Deserialize engine failed",
     .tolerable = true,
     .rank = SIGN_VAGUE},
    {.suspects = {"gpu.access", "gpu.driver", "program.no-cuda", "container.runtime"},
     .example = "no GPU was found",
     .phrase =
         "\\b(no|zero) ((usable|suitable|compatible|supported|valid|available|nvidia|cuda|capable|enabled) )*" GPU " "
         "((capable|enabled|compatible|devices?|gpus?|tpu|drivers?|is|are|was|were|could|be) "
         ")*(found|detected|available|present|visible)\\b|"
         "\\b" CANNOT " (find|detect|locate|access|use|see) (\\w+ ){0,3}(gpus?|cuda( \\w+)? devices?)\\b|"
         "\\b" GPU "( (is|are|was|were|devices?|driver|support|acceleration|backend|requested|but))*"
         " (not (available|found|detected|accessible|usable)|unavailable|isn t available)\\b|"
         "\\b" GPU " available (false|0)\\b|\\b(found|detected) 0 " GPU "\\b",
     .rank = SIGN_LOOSE},
    {.suspects = {"gpu.access", "gpu.driver", "cuda.versions", "cuda.driver"},
     .example = "could not initialise the GPU",
     .phrase = "\\b" CANNOT " (init|initiali[sz]e|open|get|query|set) (\\w+ ){0,2}" GPU "\\b|"
               "\\b" GPU "( \\w+){0,2} (init|initiali[sz]ation) (failed|failure|error)\\b|"
               "\\b(error|failed) (while )?initiali[sz]ing (\\w+ )?" GPU "\\b",
     .rank = SIGN_LOOSE},
    {.suspects = {"program.no-cuda"},
     .example = "was not built with GPU support",
     .phrase = "\\b(not|wasn t|isn t) (been )?(compiled|built|linked) (with|for|against) (\\w+ )?" GPU "\\b|"
               "\\b(compiled|built) without (\\w+ )?" GPU "\\b|\\bnot linked with support for cuda",
     .rank = SIGN_LOOSE},
    {.suspects = {"gpu.memory"},
     .example = "not enough GPU memory",
     .phrase = "\\b(not enough|insufficient|out of) (\\w+ )?(gpu|cuda|device) memory\\b|"
               "\\b" CANNOT " alloc(ate)? (\\w+ ){0,6}" GPU "\\b|\\b" GPU "( \\w+){0,2} (oom|alloc(ation)? fail)",
     .rank = SIGN_LOOSE},
    {.suspects = {"cuda.versions"},
     .example = "CUDA version mismatch",
     .phrase =
         "\\b(cuda|nvidia) (\\w+ ){0,3}(version|driver)s? (\\w+ ){0,6}(mismatch|too old|incompatible|not compatible)|"
         "\\b(incompatible|mismatched|unsupported) (cuda|nvidia) (driver|version)",
     .rank = SIGN_LOOSE},
    {.suspects = {"program.sm"},
     .example = "GPU architecture 5.3 is not supported",
     .phrase = "\\b(compute capability|cuda capability|gpu architecture|cuda architecture) (\\w+ ){0,6}"
               "(not supported|unsupported|not compatible|too (old|low))\\b",
     .rank = SIGN_LOOSE},
    {.suspects = {"program.stale"}, .texts = "Build ID mismatch|does not match the loaded file"},
    {.suspects = {"kernel.ptrace"},
     .texts = "ptrace: Operation not permitted|Could not attach to process|Could not trace the inferior process"},
    {.suspects = {"tool.profiler"},
     .texts = "ERR_NVGPUCTRPERM|CUPTI_ERROR_INSUFFICIENT_PRIVILEGES|"
              "Insufficient privileges to launch app for profiling|does not have permission to profile|"
              "permission to access NVIDIA GPU Performance Counters|CUPTI_ERROR_NOT_INITIALIZED|"
              "CUPTI_ERROR_UNKNOWN|CUPTI initialization failed|CUPTI could not be loaded|"
              "Internal profiling error|cudaErrorProfilerDisabled|"
              "profiler disabled while using external profiling tool|CUPTI_ERROR_VIRTUALIZED_DEVICE|"
              "CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED|CUPTI_ERROR_LEGACY_PROFILER_NOT_SUPPORTED|"
              "Profiling is not supported on this device",
     .numbers = "CUPTI 15|CUPTI 35|CUPTI 999|5|CUPTI 38",
     .rank = SIGN_EXACT},
    {.suspects = {"container.runtime"},
     .texts = "invoking the NVIDIA Container Runtime Hook directly|nvidia-container-cli: initialization error|"
              "nvidia-container-cli: mount error|nvidia-container-cli: requirement error|"
              "nvidia-container-runtime-hook\": executable file not found|could not select device driver|"
              "unknown or invalid runtime name: nvidia|Unknown runtime specified nvidia|"
              "unknown driver capability|unresolvable CDI devices|The NVIDIA Driver was not detected|"
              "error running hook|running prestart hook|nvidia-container-cli: device error|"
              "nvidia-container-cli: ldcache error",
     .rank = SIGN_EXACT},
    {.suspects = {"program.host-debug"},
     .texts = "No symbol table is loaded",
     .not_of_system = "No debugging symbols found",
     .rank = SIGN_WEAK},
    {.suspects = {"program.device-debug", "program.host-debug"},
     .texts = "which has no line number information",
     .rank = SIGN_WEAK},
    {.suspects = {"host.architecture"},
     .texts = "unknown architecture \"aarch64|Undefined item: \"aarch64|Architecture of file not recognized|"
              "is not compatible with reported target architecture|Architecture rejected target-supplied description"},
    {.suspects = {"host.sysroot"},
     .texts = "from remote target|File transfers from remote targets can be slow",
     .rank = SIGN_WEAK},
    {.suspects = {"host.break-on-launch"},
     .texts = "break_on_launch application|break_on_launch all",
     .rank = SIGN_WEAK},
    {.suspects = {"host.break-on-launch"}, .texts = "/session1/elf.", .at_least = 10, .rank = SIGN_WEAK},
    {.suspects = {"cpu.offline"}, .texts = ">= num_cores =", .harmless = "The power mode keeps some cores offline."},
    {.texts = "_dl_catch_exception", .harmless = "A stop inside the loader while it opens a library. Continue."},
    {.texts = ".debug from remote target",
     .harmless = "gdb looks for separate debug files that were never installed. This is noise."},
    {.texts = "Missing separate debuginfo", .harmless = "System libraries come without debug files. This is noise."},
    {.texts = "could not open file to read NUMA node", .harmless = "A Jetson has no NUMA nodes. This is noise."},
    {.suspects = {"cpu.offline"},
     .texts = "pthread_setaffinity_np failed for thread",
     .excuses = true,
     .harmless = "ONNX Runtime counts cores that the power mode keeps offline, and goes on without them."},
    {.texts = "udp.so': librivermax.so|inferserver.so': libtritonserver.so|ucx.so': libuc",
     .excuses = true,
     .harmless =
         "DeepStream has plug-ins for Rivermax, Triton and UCX, and needs those only if the pipeline uses them."},
    {.texts = "Deserialize engine failed because file path",
     .excuses = true,
     .harmless = "The engine's file is not there yet, so DeepStream builds it from the model."},
    {.texts = "Could not load dynamic library 'libnvinfer|TF-TRT Warning",
     .excuses = true,
     .harmless = "TensorFlow looks for TensorRT, and works without it."},
    {.texts = "Failed to load image Python extension",
     .excuses = true,
     .harmless = "torchvision goes on without its reader of images, which only torchvision.io needs."},
    {.texts = "GPU device discovery failed",
     .excuses = true,
     .harmless = "ONNX Runtime looks for a PCI card, and uses a Jetson's GPU all the same."},
    {0},
};

const struct sign missing_library = {.suspects = {"program.libraries", "container.runtime"}, .tolerable = true};
const struct sign empty_library = {.suspects = {"container.runtime", "program.libraries"}, .tolerable = true};

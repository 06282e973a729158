/* What NCCL has and we do not. Each is defined all the same: left to a real libnccl in the process,
 * it would be given one of our communicators. */
#include "runtime/nccl/front.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static ncclResult_t refuse(const char *call)
{
    return tutti_nccl_fail(ncclInvalidUsage, call, "libtutti-nccl does not have this call");
}

/* No argument is read, so none is declared. A group that holds one of these fails as a whole. */
#define ABSENT(name)                                    \
    NCCL_DECLARE(ncclResult_t, name, (void))            \
    ncclResult_t name(void)                             \
    {                                                   \
        return tutti_nccl_group_note(refuse(__func__)); \
    }                                                   \
    NCCL_PROFILED(name)

ABSENT(ncclCommGetUniqueId);
ABSENT(ncclCommGrow);
ABSENT(ncclCommShrink);
ABSENT(ncclCommRevoke);
ABSENT(ncclCommSuspend);
ABSENT(ncclCommResume);
ABSENT(ncclCommMemStats);

ABSENT(ncclPutSignal);
ABSENT(ncclSignal);
ABSENT(ncclWaitSignal);
ABSENT(ncclWinGetUserPtr);

ABSENT(ncclDevCommCreate);
ABSENT(ncclDevCommDestroy);
ABSENT(ncclLsaBarrierCreateRequirement);
ABSENT(ncclGinBarrierCreateRequirement);
ABSENT(ncclGinInboxA2ACreateRequirement);
ABSENT(ncclGinOutboxCreateRequirement);
ABSENT(ncclLLA2ACreateRequirement);
ABSENT(ncclGetLsaDevicePointer);
ABSENT(ncclGetLsaMultimemDevicePointer);
ABSENT(ncclGetMultimemDevicePointer);
ABSENT(ncclGetPeerDevicePointer);
ABSENT(ncclGetCftDeviceLeInfo);
ABSENT(ncclGetMultimemDeviceLeInfo);
ABSENT(ncclGetPeerDeviceLeInfo);

ABSENT(ncclParamBind);
ABSENT(ncclParamGet);
ABSENT(ncclParamGetStr);
ABSENT(ncclParamGetI8);
ABSENT(ncclParamGetI16);
ABSENT(ncclParamGetI32);
ABSENT(ncclParamGetI64);
ABSENT(ncclParamGetU8);
ABSENT(ncclParamGetU16);
ABSENT(ncclParamGetU32);
ABSENT(ncclParamGetU64);
ABSENT(ncclParamGetParameter);
ABSENT(ncclParamGetAllParameterKeys);

ncclResult_t ncclSetEncryption(const ncclEncryptionConfig_t *config)
{
    NCCL_TRY(tutti_nccl_check_struct(__func__, config, sizeof *config,
                                     "NCCL_ENCRYPTION_CONFIG_INITIALIZER"));
    return config && config->mode
               ? tutti_nccl_fail(ncclInvalidUsage, __func__, "Tutti does not encrypt its traffic")
               : ncclSuccess;
}
NCCL_PROFILED(ncclSetEncryption);

/* It still ends the group, and as in NCCL runs none of it. */
ncclResult_t ncclGroupSimulateEnd(void *estimate)
{
    if (tutti_nccl_in_group()) {
        tutti_nccl_group_note(ncclInvalidUsage);
        tutti_nccl_group_end();
    }
    return refuse(__func__);
}
NCCL_PROFILED(ncclGroupSimulateEnd);

/* The rest cannot return an error. They describe ranks that share no memory with each other. */

void ncclParamDumpAll(void)
{
    refuse(__func__);
}
NCCL_PROFILED(ncclParamDumpAll);

int ncclLLA2ACalcSlots(int elements, int element_bytes)
{
    refuse(__func__);
    return 0;
}
NCCL_PROFILED(ncclLLA2ACalcSlots);

static ncclTeam_t everyone(const char *call, ncclComm_t comm)
{
    return tutti_nccl_check(call, comm) ? (ncclTeam_t){0}
                                        : (ncclTeam_t){comm->ranks, comm->rank, 1};
}

ncclTeam_t ncclTeamWorld(ncclComm_t comm)
{
    return everyone(__func__, comm);
}
NCCL_PROFILED(ncclTeamWorld);

ncclTeam_t ncclTeamRail(ncclComm_t comm)
{
    return everyone(__func__, comm);
}
NCCL_PROFILED(ncclTeamRail);

ncclTeam_t ncclTeamLsa(ncclComm_t comm)
{
    return (ncclTeam_t){1, 0, 1};
}
NCCL_PROFILED(ncclTeamLsa);

ncclTeam_t ncclTeamCft(ncclComm_t comm, int mode)
{
    return (ncclTeam_t){1, 0, 1};
}
NCCL_PROFILED(ncclTeamCft);

ncclTeam_t ncclTeamCftMultimem(ncclComm_t comm)
{
    return (ncclTeam_t){1, 0, 1};
}
NCCL_PROFILED(ncclTeamCftMultimem);

int ncclTeamRankToWorld(ncclComm_t comm, ncclTeam_t team, int rank)
{
    return everyone(__func__, comm).rank + (rank - team.rank) * team.stride;
}
NCCL_PROFILED(ncclTeamRankToWorld);

int ncclTeamRankToLsa(ncclComm_t comm, ncclTeam_t team, int rank)
{
    return (rank - team.rank) * team.stride;
}
NCCL_PROFILED(ncclTeamRankToLsa);

/* NOLINTEND(misc-unused-parameters) */

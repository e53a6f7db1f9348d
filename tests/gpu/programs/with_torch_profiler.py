import torch

host = torch.ones(1001)
host.to("cuda")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    for _ in range(20):
        host.to("cuda")
    torch.cuda.synchronize()
print(sum("Memcpy HtoD" in event.name for event in profile.events()))

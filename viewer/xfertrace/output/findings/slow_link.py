from xfertrace.analysis.findings.slow_link import FarNode, Fix, SlowLink
from xfertrace.model.findings import Finding
from xfertrace.output.findings.wording import Wording, arrays_named
from xfertrace.output.units import rate, three_figures

_CHECK_LANES = (
    "Check that the card is fully seated in a slot with all its lanes, and not behind a narrow"
    " riser."
)
_CHECK_SPEED = "Check the slot's speed and power saving in the firmware, and any riser."


def describe(finding: Finding[SlowLink | FarNode]) -> Wording:
    link, arrays = finding.figures, arrays_named(finding.arrays)
    if isinstance(link, SlowLink):
        keys = ("generation", "width", "best_generation", "best_width")
        return Wording(
            f"While {arrays} moved, the link ran at PCIe {link.generation} x{link.width}, about"
            f" {three_figures(link.rate)} GB/s. It can do PCIe {link.best_generation}"
            f" x{link.best_width}, about {three_figures(link.best_rate)} GB/s.",
            _CHECK_LANES if finding.fix is Fix.CHECK_LANES else _CHECK_SPEED,
            {key: getattr(link, key) for key in keys},
        )
    near = (
        f", and those from its own node {three_figures(link.near_rate)}" if link.near_rate else ""
    )
    return Wording(
        f"The pages of {arrays} are on NUMA node {link.host_node}, and the device is on node"
        f" {link.device_node}. Their copies reach {rate(link.bytes, link.time_ns)} GB/s{near}.",
        f"Run under `numactl --cpunodebind={link.device_node} --membind={link.device_node}`.",
        {"host_node": link.host_node, "device_node": link.device_node},
    )

"""The user's line with a mechanical fix made."""

import pytest

from xfertrace.output.findings.changed_lines import (
    converted_on_device,
    made_on_device,
    non_blocking,
    sliced_on_device,
)


@pytest.mark.parametrize(
    ("change", "line", "changed"),
    [
        (non_blocking, 'y = x * w.to("cuda")  # é', 'y = x * w.to("cuda", non_blocking=True)  # é'),
        (non_blocking, "é = w.cuda()", "é = w.cuda(non_blocking=True)"),
        (non_blocking, "w.to(self.device,)", "w.to(self.device, non_blocking=True)"),
        (non_blocking, "w.cuda(non_blocking=False)", None),
        (non_blocking, "w.to(torch.half)", None),
        (non_blocking, "w.to(device, torch.half, False)", None),
        (non_blocking, "w.to(std_dev.dtype)", None),
        (converted_on_device, "x.float().to(device, torch.half)", None),
        (made_on_device, "torch.zeros(n).to(x_gpu)", None),
        (non_blocking, "x, y = x.cuda(), y.cuda()", None),
        (non_blocking, "y = f(x.cuda(),", None),
        (sliced_on_device, "b = table[:, :40].cuda()", "b = table.cuda()[:, :40].contiguous()"),
        (
            sliced_on_device,
            "b = a.t[..., ::2].to(dev).sum()",
            "b = a.t.to(dev)[..., ::2].contiguous().sum()",
        ),
        (sliced_on_device, "b = table[i:j, :40].cuda()", None),
        (sliced_on_device, "b = table[:, columns].cuda()", None),
        (sliced_on_device, "b = (a + c)[:, ::2].cuda()", None),
        (converted_on_device, "x = batch[0].float().to(device)", "x = batch[0].to(device).float()"),
        (converted_on_device, "x = (a / 255).float().cuda()", None),
        (converted_on_device, "x = a.clone().cuda()", None),
        (made_on_device, "v = torch.zeros(n, m).to(dev)", "v = torch.zeros(n, m, device=dev)"),
        (made_on_device, "v = torch.randn(4).cuda()", 'v = torch.randn(4, device="cuda")'),
        (made_on_device, "v = torch.zeros(4).to(dev, torch.half)", None),
        (made_on_device, "v = torch.rand(4, generator=g).cuda()", None),
        (made_on_device, "v = np.zeros(4).cuda()", None),
    ],
)
def test_a_line_is_changed_only_where_that_is_sure_to_be_right(change, line, changed):
    assert change(line) == changed

from contextlib import closing

from train.engine.monitor import Monitor


def test_update_progress_refreshes_the_bar_before_the_run_ends(capsys, tmp_path):
    with closing(Monitor(tmp_path, step=0, run_fraction=0)) as monitor:
        monitor.bar.mininterval = 0
        monitor.update_progress("restoration", 0.25)
        assert "restoration:  25%" in capsys.readouterr().err

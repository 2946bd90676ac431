import pytest

from gdn.tables.labels import is_label

LABELS = "label,Labels,anomaly,is_anomaly,isAnomaly,ATT_FLAG,Normal/Attack,attack_P1,changepoint"
SENSORS = "fault_current,target_temperature,angle_of_attack,temp_anomaly,normal_force,flag,labeller"


@pytest.mark.parametrize("name", [*LABELS.split(","), "faultNumber", "change point", "class"])
def test_labels(name):
    assert is_label(name)


@pytest.mark.parametrize("name", [*SENSORS.split(","), 3, 'flow{label="x"}', 'up{job="attack"}'])
def test_sensors(name):
    assert not is_label(name)

"""The ways in which posters say the things that many signs look for. A pattern names one as `(?&name)`."""

import re

_RESULTS = "results?|outputs?|predictions?|detections?|boxes|accuracy|precision"
_BAD = "wrong|incorrect|inconsistent|abnormal|garbage|bad|poor|low"
_UNLIKE = "不对|不正确|不正常|不理想|不一致|不一样|不同|对不上|有误|异常|差异|差距|相差"

PHRASES = {
    "board": r"board|device|\bnpu\b|板|真机|实机|硬件|r[kv] ?\d{4}|35[678][\dx]",
    "old-chip": r"(r[kv]|\b)(3399|180[68]|1109|1126)(pro|\b|_)",
    "new-chip": r"(r[kv] ?|\b)(35[678][\dx]|110[36]|1126b)",
    "conversion": (
        r"conver[ts]|\bexport|\bbuild(ing)? (the )?(rknn )?model|rknn\.build|(\bto|2|->) ?rknn"
        r"|load_(onnx|pytorch|tflite|tensorflow|caffe)"
        r"|转换|转化|转.{0,3}(rknn|模型)|导出|构建.{0,5}模型|加载.{0,3}(onnx|pytorch|tflite|pb|caffe)"
    ),
    "fails": r"\b(errors?|fail\w*|exception|unable|cannot|can.?t|can not)\b|报错|出错|失败|错误|无法|不能|不成功|不了",
    "trouble": (
        r"error|fail|crash|segm|segf|abort|can.?not|can.t|unable|n.t work|not work|wrong|trouble|problem"
        r"|报错|出错|错误|失败|崩溃|不成功|无法|不能|不了|不通|不起来|异常|出问题|有问题"
    ),
    "differs": (
        rf"differ|inconsisten|mismatch|not (the same|match)|wrong|incorrect|abnormal|{_UNLIKE}|误差|(结果|输出)有?错"
    ),
    "wrong-results": (
        rf"({_RESULTS}|scores?|confidence).{{0,40}}\b({_BAD}|differ\w*|worse|drops?|loss|mismatch\w*"
        r"|not (correct|right|match\w*|the same)|all (zeros?|0|the same))\b"
        rf"|\b({_BAD}|different|strange|weird) (\w+ ){{0,2}}({_RESULTS})"
        rf"|(结果|输出|精度|效果|置信度|准确率|检测框).{{0,14}}({_UNLIKE}|错误|有问题|不准|很差|较差|变差|很低|偏低|下降|降低"
        r"|损失|差别|偏差|全部?[是为都]{0,2} ?(0|零|nan|-?1|一样|相同|空|黑)|都一样)"
        r"|类别.{0,8}(不对|错误|有区别)|误差.{0,3}大|掉点"
    ),
    "no-detections": (
        r"no (detections?|boxes|objects?|results?)|detects? nothing|(not|n.t) detect"
        r"|(检测|识别)不(到|出)|没有?(检测|识别)(到|出|框|结果)|无(检测)?(框|结果)|框都没|没有框|不出框"
        r"|(不|无法)出结果|无结果"
    ),
    "slow": (
        r"slow|too long|long time|time.consuming|takes? .{0,12}(long|\d+ ?m?s)|low fps"
        r"|慢|耗时|时间.{0,3}[长久]|帧率.{0,3}低"
    ),
    "own-model": (
        r"\b(my own|own|custom|self.?trained|fine.?tuned|retrained)\b|\b(I|we) trained"
        r"|自己|自训练|自定义(数据|模型|训练)|我.{0,12}训练|训练了"
    ),
    "sample-works": (
        r"(official|provided|stock|sample|example|zoo|demo|sdk)\S{0,20} (\S{1,30} ){0,3}"
        r"(works|runs|is) (fine|well|ok|correct|right)"
        r"|(官方|自带|提供|示例|demo|sdk)[^，,。]{0,30}[^不，,。](正常|正确|没有?问题)"
    ),
    "how-to": r"how (to|(do|can|could|should|would) (i|we|you|one))\b|如何|怎么|怎样",
}


def with_phrases(pattern: str) -> str:
    """Raises ValueError for a name that is none of them."""

    def phrase(named: re.Match[str]) -> str:
        if named[1] not in PHRASES:
            raise ValueError(f"{named[0]} is none of {', '.join(PHRASES)}")
        return f"(?:{PHRASES[named[1]]})"

    return re.sub(r"(?<!\\)\(\?&([\w-]*)\)", phrase, pattern)
